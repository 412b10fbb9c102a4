#include "libattach/select/ranks.h"

#include <string.h>

#include "proto/macros.h"

static bool is_ranked(const struct resident *resident)
{
	return resident->origin.rank_variable && resident->part < PART_LAUNCHER;
}

void ranks_disown_helpers(struct roll *roll)
{
	// A launcher that we do not know by name, such as torchrun, numbers its children anew.
	FOR_EACH (child, roll->residents, roll->count) {
		struct resident *parent = child->parent;
		if (parent && is_ranked(child) && is_ranked(parent) && !parent->has_mpi &&
		    parent->origin.rank_variable != child->origin.rank_variable)
			parent->part = PART_LAUNCHER;
	}
	FOR_EACH (resident, roll->residents, roll->count)
		if (resident->part != PART_PROGRAM)
			resident->origin.visible.rank = resident->origin.visible.size =
				LATT_UNKNOWN;
}

// A task is what a launcher starts, and all that it starts in turn.
static struct resident *parent_in_task(const struct resident *resident)
{
	struct resident *parent = resident->parent;
	return parent && is_ranked(parent) && parent->origin.rank == resident->origin.rank ? parent
											   : NULL;
}

static struct resident *head_of_task(struct resident *resident)
{
	while (parent_in_task(resident))
		resident = resident->parent;
	return resident;
}

static bool could_be_rank(struct resident *resident)
{
	return resident->part == PART_PROGRAM && !resident->is_ours &&
	       (resident->has_mpi || !head_of_task(resident)->task_has_mpi);
}

// The rank is the first program of its task; and if any of them uses MPI, the first that does.
static bool is_rank(struct resident *resident)
{
	if (!is_ranked(resident) || !could_be_rank(resident))
		return false;
	while ((resident = parent_in_task(resident)))
		if (could_be_rank(resident))
			return false;
	return true;
}

// The extern step only holds the allocation open.
static bool is_program(const struct resident *resident)
{
	const char *step = resident->origin.visible.step;
	return resident->part == PART_PROGRAM && !(step && strcmp(step, "extern") == 0);
}

void ranks_keep(struct roll *roll)
{
	FOR_EACH (resident, roll->residents, roll->count)
		if (is_ranked(resident) && resident->has_mpi && resident->part == PART_PROGRAM)
			head_of_task(resident)->task_has_mpi = true;
	bool has_ranks = false;
	FOR_EACH (resident, roll->residents, roll->count)
		has_ranks |= resident->is_chosen && is_rank(resident);
	// One that hangs cannot tell us, and may be the very one that is sought.
	FOR_EACH (resident, roll->residents, roll->count)
		resident->is_chosen &=
			has_ranks && !resident->hangs ? is_rank(resident) : is_program(resident);
}
