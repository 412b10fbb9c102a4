// A process's rank in MPI_COMM_WORLD, and its size, by reading. MPI_Comm_rank() would end the
// process if another thread had just finalised MPI.
#pragma once

#include "libattach/core/runtime.h"

void mpi_world_of_open_mpi(const struct runtime_image *image, const struct runtime_facts *facts,
			   struct runtime_run *ret);
void mpi_world_of_mpich(const struct runtime_image *image, const struct runtime_facts *facts,
			struct runtime_run *ret);
