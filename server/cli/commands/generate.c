/* The man page and shell completions, from the same tables as --help. */
#include <stdio.h>
#include <string.h>

#include "base/check.h"
#include "cli/arguments.h"
#include "cli/help.h"

static void print_escaped(const char *text, const char *specials, const char *escape)
{
    for (; *text != '\0'; text++)
        printf("%s%c", strchr(specials, *text) != NULL ? escape : "", *text);
}

static void print_roff(const char *before, const char *text, const char *after)
{
    printf("%s\\&", before);
    print_escaped(text, "-\\", "\\");
    printf("%s\n", after);
}

static void print_roff_flag(const struct setting *row)
{
    char placeholder[SETTING_TEXT_SIZE];
    char text[HELP_TEXT_SIZE];
    setting_placeholder(row, placeholder);
    (void)snprintf(text, sizeof text, "--%s %s", row->name, placeholder);
    print_roff(".TP\n\\fB", text, "\\fR");
    help_describe(row, text);
    print_roff("", text, "");
}

static void print_man(void)
{
    printf(".TH PGBATON 1 \"\" \"pgbaton " PGBATON_BUILD_VERSION "\" \"User Commands\"\n.SH NAME\n"
           "pgbaton \\- leader election on PostgreSQL\n.SH SYNOPSIS\n"
           "\\fBpgbaton\\fR \\fICOMMAND\\fR [\\fIFLAG\\fR]...\n");
    print_roff(".SH DESCRIPTION\n", help_about, "\n.SH COMMANDS");
    for (const struct command *command = NULL; (command = command_next(command)) != NULL;) {
        printf(".SS %s ", command->name);
        print_roff("", command->operands == NULL ? "" : command->operands, "");
        printf("%c", command->summary[0] - 'a' + 'A');
        print_roff("", command->summary + 1, ".");
        if (command->description != NULL)
            print_roff("", command->description, "");
        for (const struct setting *row = command->flags; row != NULL && row->name != NULL; row++)
            print_roff_flag(row);
        if (command->example != NULL)
            print_roff(".PP\n.nf\n", command->example, "\n.fi");
    }
    print_roff(".SH SETTINGS\n", help_settings, "");
    print_roff("", "pgbaton COMMAND --help lists those that a command takes.", "");
    for (const struct setting *row = node_setting_table; row->name != NULL; row++)
        print_roff_flag(row);
    for (const struct setting *row = group_setting_table; row->name != NULL; row++)
        print_roff_flag(row);
    printf(".SH EXIT STATUS\n0 done, 1 failed, 2 wrong usage.\n"
           "\\fBrun\\fR exits with the status of its command.\n");
}

static void print_choices(const struct setting *row)
{
    for (const char *const *choice = row->choices; *choice != NULL; choice++)
        printf("%s ", *choice);
}

static void print_bash(void)
{
    printf("_pgbaton() {\n  local words=\n  if ((COMP_CWORD == 1)); then\n    words='--help");
    for (const struct command *command = NULL; (command = command_next(command)) != NULL;)
        printf(" %s", command->name);
    printf("'\n  else\n    case \"${COMP_WORDS[1]} ${COMP_WORDS[COMP_CWORD-1]}\" in\n");
    for (const struct command *command = NULL; (command = command_next(command)) != NULL;) {
        const struct setting *rows[COMMAND_FLAGS];
        command_list_flags(command, rows);
        for (const struct setting **row = rows; *row != NULL; row++) {
            if ((*row)->kind == SETTING_SWITCH)
                continue;
            printf("      '%s --%s') words='", command->name, (*row)->name);
            if ((*row)->choices != NULL)
                print_choices(*row);
            printf("' ;;\n");
        }
        printf("      '%s '*) words='--help", command->name);
        for (const struct setting **row = rows; *row != NULL; row++)
            printf(" --%s", (*row)->name);
        printf("' ;;\n");
    }
    printf("    esac\n  fi\n"
           "  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"${COMP_WORDS[COMP_CWORD]}\")\n"
           "}\ncomplete -o default -F _pgbaton pgbaton\n");
}

static void print_zsh(void)
{
    printf("#compdef pgbaton\nif ((CURRENT == 2)); then\n  local -a names=(\n");
    for (const struct command *command = NULL; (command = command_next(command)) != NULL;) {
        printf("    \"%s:", command->name);
        print_escaped(command->summary, "\"$`\\", "\\");
        printf("\"\n");
    }
    printf("  )\n  _describe command names\n  return\nfi\n"
           "shift words\n((CURRENT--))\ncase $words[1] in\n");
    for (const struct command *command = NULL; (command = command_next(command)) != NULL;) {
        const struct setting *rows[COMMAND_FLAGS];
        command_list_flags(command, rows);
        printf("  %s) _arguments -S '*: :_default' --help", command->name);
        for (const struct setting **row = rows; *row != NULL; row++) {
            printf(" \\\n    \"*--%s[", (*row)->name);
            print_escaped((*row)->help, "\"$`\\[]", "\\");
            if ((*row)->choices != NULL) {
                printf("]: :(");
                print_choices(*row);
                printf(")\"");
            } else {
                printf("]%s\"", (*row)->kind == SETTING_SWITCH ? "" : ": :_default");
            }
        }
        printf(" ;;\n");
    }
    printf("esac\n");
}

static void print_fish(void)
{
    for (const struct command *command = NULL; (command = command_next(command)) != NULL;) {
        printf("complete -c pgbaton -n __fish_use_subcommand -f -a %s -d '", command->name);
        print_escaped(command->summary, "'\\", "\\");
        printf("'\n");
        const struct setting *rows[COMMAND_FLAGS];
        command_list_flags(command, rows);
        for (const struct setting **row = rows; *row != NULL; row++) {
            printf("complete -c pgbaton -n '__fish_seen_subcommand_from %s' -l %s%s -d '",
                   command->name, (*row)->name, (*row)->kind == SETTING_SWITCH ? "" : " -r");
            print_escaped((*row)->help, "'\\", "\\");
            if ((*row)->choices != NULL) {
                printf("' -f -a '");
                print_choices(*row);
            }
            printf("'\n");
        }
    }
}

static bool generate(struct invocation *invocation, struct error *error)
{
    static const struct {
        const char *name;
        void (*print)(void);
    } kinds[] = {
        {"man", print_man}, {"bash", print_bash}, {"zsh", print_zsh}, {"fish", print_fish}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (strcmp(kinds[i].name, invocation->operands[0]) == 0) {
            kinds[i].print();
            return true;
        }
    }
    return error_set(error, ERROR_INVALID, "usage: pgbaton generate man|bash|zsh|fish");
}

const struct command command_generate = {
    .name = "generate",
    .operands = "man|bash|zsh|fish",
    .summary = "print the man page, or completions for a shell",
    .hidden = true,
    .min_operands = 1,
    .max_operands = 1,
    .run = generate,
};
