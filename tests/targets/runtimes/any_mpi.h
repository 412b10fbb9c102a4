// The header of the MPI whose compiler this is. With a plain compiler, Open MPI's.
#pragma once

#if __has_include(<mpi.h>)
#include <mpi.h>
#else
#include <openmpi/mpi.h>
#endif
