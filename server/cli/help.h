/* --help, made from the tables of commands and settings. */
#pragma once

#include "cli/command.h"

#define HELP_TEXT_SIZE 256

/* Walks the commands that are not hidden, by rank: start with NULL, end at NULL. */
const struct command *command_next(const struct command *previous);

/* The row's line of help, with its default. */
void help_describe(const struct setting *row, char text[static HELP_TEXT_SIZE]);

extern const char help_about[];
extern const char help_settings[];

void help_print_overview(void);
void help_print_command(const struct command *command);
