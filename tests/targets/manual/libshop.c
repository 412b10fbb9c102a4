// The library that shop.c calls. It is no MPI, and has only the name of a function of one.
int count = 7;

int MPI_Barrier(int communicator)
{
	return communicator;
}
