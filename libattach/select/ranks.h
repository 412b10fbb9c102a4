// Telling a job's ranks from the launchers, shells and children that have the same environment.
#pragma once

#include "libattach/select/roll.h"

// Takes the rank from each that only starts others. It needs roll_read().
void ranks_disown_helpers(struct roll *roll);

// Of the chosen, which are a job's, keeps its ranks; or if it has none here, its programs.
void ranks_keep(struct roll *roll);
