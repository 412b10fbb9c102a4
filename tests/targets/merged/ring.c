// An MPI job that hangs. The rank of argv[1] never sends, so its neighbour waits for the message
// and the others for both. With a second argument it spins, rather than sleeps.
#include <mpi.h>
#include <stdbool.h>
#include <unistd.h>

#include "target.h"

static volatile bool forever = true;

__attribute__((noinline)) static void prepare(bool spins)
{
	while (forever && !spins)
		pause(); // It sleeps here.
	for (; forever;) // It spins here.
		;
}

__attribute__((noinline)) static void exchange(int rank, int size, bool is_odd, bool spins)
{
	int received;
	MPI_Request request;
	MPI_Irecv(&received, 1, MPI_INT, (rank + size - 1) % size, 0, MPI_COMM_WORLD, &request);
	if (is_odd)
		prepare(spins);
	MPI_Send(&rank, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD);
	MPI_Wait(&request, MPI_STATUS_IGNORE); // The neighbour waits here.
	CHECK(received >= 0);
}

int main(int argc, char **argv)
{
	target_begin();
	int rank, size;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	printf("ready %d %d\n", rank, getpid());
	exchange(rank, size, rank == strtol(argv[1], NULL, 10), argc > 2);
	MPI_Barrier(MPI_COMM_WORLD); // The others wait here.
	return MPI_Finalize();
}
