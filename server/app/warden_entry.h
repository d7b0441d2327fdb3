/* The warden is this same program, which a node executes under another name. */
#pragma once

/* Never returns in a warden, and does nothing elsewhere. Call it right after uv_setup_args(). */
void warden_entry(int argc, char **argv);
