// Each rank says who it is, waits until a file exists, and makes so many rounds of calls.
#include <unistd.h>

#include "any_mpi.h"
#include "target.h"

int main(int argc, char **argv)
{
	target_begin();
	int rank, size, rounds = (int)strtol(argv[2], NULL, 10);
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	printf("rank %d %d %d\n", rank, size, getpid());
	while (access(argv[1], F_OK) != 0)
		usleep(2000);
	for (int i = 0; i < rounds; i++) {
		int one = 1, sum = 0;
		MPI_Barrier(MPI_COMM_WORLD);
		MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
		CHECK(sum == size);
		MPI_Type_size(MPI_INT, &sum);
		CHECK(sum == sizeof(int) && MPI_Wtick() > 0 && MPI_Wtick() < 1);
	}
	MPI_Finalize();
	return 0;
}
