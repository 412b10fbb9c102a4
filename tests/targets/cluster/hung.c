// An MPI job that hangs: one rank waits for a message that nobody sends, and the others for it.
#include <openmpi/mpi.h>
#include <stdio.h>
#include <stdlib.h>

static void say_ready(void)
{
	printf("ready %s\n", getenv("SLURM_JOB_ID"));
	fflush(stdout);
}

__attribute__((noinline)) static int exchange_halo(void)
{
	int cell = 0;
	MPI_Recv(&cell, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // The odd line.
	return cell;
}

int main(int argc, char **argv)
{
	int rank, cell = 0;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	say_ready();
	if (rank == strtol(argv[1], NULL, 10))
		cell = exchange_halo();
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Finalize();
	return cell;
}
