// A PMPI tool that counts calls. As real ones do, it also calls MPI for its own ends, and passes
// calls on from a helper or by a jump.
#include <stdio.h>

#include "any_mpi.h"

static int barriers, reductions, sizes, bytes;

__attribute__((noinline)) static int pass_barrier(MPI_Comm comm)
{
	int result = PMPI_Barrier(comm);
	barriers++;
	return result;
}

int MPI_Barrier(MPI_Comm comm)
{
	return pass_barrier(comm);
}

int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
		  MPI_Comm comm)
{
	int size, ranks;
	PMPI_Type_size(datatype, &size);
	PMPI_Comm_size(comm, &ranks);
	bytes += size * count;
	reductions++;
	return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

int MPI_Type_size(MPI_Datatype datatype, int *size)
{
	sizes++;
	return PMPI_Type_size(datatype, size);
}

int MPI_Finalize(void)
{
	printf("tool %d %d %d %d\n", barriers, reductions, sizes, bytes);
	return PMPI_Finalize();
}
