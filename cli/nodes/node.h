// `lateattach node ORDER`: the half of a command that a launcher starts on each node.
#pragma once

// A child does the task, which prints lines of JSON. This process passes on
// those, shows that it lives, and interrupts the child when the front says so or has gone. It
// succeeds whatever the child does: many launchers end all nodes if one fails.
int node_run(const char *word);
