// The control thread: it serves the mailbox, runs replays, and tidies up after tools and clients.
#pragma once

// Returns when no tool, client or hook is left.
void control_run(void);
