/* systemd's readiness protocol, for units of Type=notify. */
#pragma once

/* Sends `state`, such as "READY=1", to NOTIFY_SOCKET. Does nothing without one; never waits. */
void systemd_notify(const char *state);
