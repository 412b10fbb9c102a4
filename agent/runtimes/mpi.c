#include "agent/runtimes/adapter.h"

// It is never initialised for a tool: the program's own MPI_Init would then fail.
static const struct runtime_adapter mpi = {
	.name = "mpi",
	.init_calls = "MPI_Init,MPI_Init_thread,PMPI_Init,PMPI_Init_thread",
	.fini_calls = "MPI_Finalize,PMPI_Finalize",
};
RUNTIME_ADAPTER(mpi);
