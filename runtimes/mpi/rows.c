// Recognising MPI's libraries, and reading a process's rank in MPI_COMM_WORLD: MPI_Comm_rank()
// would end the process if another thread had just finalised MPI.
//
// Communicators differ by release and by build, so each is calibrated by what it must hold.
#include "cpu.h"
#include "libattach/core/runtime.h"
#include "proto/macros.h"

#define OPEN_MPI_COMMUNICATOR_SIZE 512 // A predefined one is padded to at least this.
#define MPICH_WORLD 0x44000000
#define MPICH_SELF 0x44000001
#define MPICH_HEAD_INTS 64
#define MPICH_MAX_SEARCH ((uint64_t)64 << 20)

static bool take(int32_t size, int32_t rank, struct runtime_run *ret)
{
	if (rank < 0 || rank >= size)
		return false;
	ret->rank = rank;
	ret->size = size;
	return true;
}

static void describe_open_mpi(const struct runtime_image *image, struct runtime_facts *ret)
{
	runtime_version_from_text(image, "ompi_version_string", ret);
	ret->state_at = runtime_variable(image, "ompi_mpi_state");
}

// The steps of ompi_mpi_state_t, divided where MPI_Initialized and MPI_Finalized divide them.
static enum latt_runtime_state state_of_open_mpi(const struct runtime_image *image,
						 const struct runtime_facts *facts)
{
	return RUNTIME_PICK_STATE(image, facts, LATT_RUNTIME_LOADED, LATT_RUNTIME_LOADED,
				  LATT_RUNTIME_INITIALISED, LATT_RUNTIME_INITIALISED,
				  LATT_RUNTIME_FINALISED, LATT_RUNTIME_FINALISED);
}

// The start of an ompi_group_t.
struct open_mpi_group {
	uint64_t class;
	int32_t references, padding;
	int32_t size, rank;
};

static bool read_group(const struct runtime_image *image, uint64_t address,
		       struct open_mpi_group *ret)
{
	if (address < CPU_PAGE_SIZE || address >= CPU_USUAL_ADDRESS_LIMIT || address % 8)
		return false;
	return (!image->is_readable ||
		(image->is_readable(address) && image->is_readable(address + sizeof(*ret) - 1))) &&
	       READ_VALUE(image->reader, address, ret);
}

// Its first pointer to an object of the class of groups is to its own group.
static void world_of_open_mpi(const struct runtime_image *image, const struct runtime_facts *facts,
			      struct runtime_run *ret)
{
	uint64_t words[OPEN_MPI_COMMUNICATOR_SIZE / sizeof(uint64_t)];
	uint64_t world = runtime_variable(image, "ompi_mpi_comm_world");
	uint64_t class = runtime_variable(image, "ompi_group_t_class");
	if (!world || !class || !READ_VALUE(image->reader, world, &words))
		return;
	struct open_mpi_group group;
	FOR_EACH (word, words, ARRAY_SIZE(words))
		if (read_group(image, *word, &group) && group.class == class) {
			take(group.size, group.rank, ret);
			return;
		}
}

// Releases before 4.0 number their states in another way.
static void describe_mpich(const struct runtime_image *image, struct runtime_facts *ret)
{
	runtime_version_from_text(image, "MPII_Version_string", ret);
	if (ret->version[0] >= '4' && ret->version[0] <= '9')
		ret->state_at =
			runtime_tested_variable(image, "PMPI_Initialized", "PMPI_Finalized");
}

static enum latt_runtime_state state_of_mpich(const struct runtime_image *image,
					      const struct runtime_facts *facts)
{
	return RUNTIME_PICK_STATE(image, facts, LATT_RUNTIME_LOADED, LATT_RUNTIME_INITIALISED,
				  LATT_RUNTIME_FINALISED);
}

// After the context id, which is 0 for the world alone, come the size and the rank: 1 and 0 in
// MPI_COMM_SELF. The handle and the count of references are passed over.
static bool compare_with_self(const struct runtime_image *image, uint64_t world_at,
			      uint64_t self_at, struct runtime_run *ret)
{
	int32_t world[MPICH_HEAD_INTS], self[MPICH_HEAD_INTS];
	if (self_at - world_at < sizeof(world) ||
	    !runtime_owns(image, self_at, sizeof(self), PF_R) ||
	    !READ_VALUE(image->reader, world_at, &world) ||
	    !READ_VALUE(image->reader, self_at, &self))
		return false;
	for (size_t i = 2; i + 2 < MPICH_HEAD_INTS; i++)
		if (self[i] && !world[i] && self[i + 1] == 1 && !self[i + 2])
			return take(world[i + 1], world[i + 2], ret);
	return false;
}

// The two are neighbours in an array that is not exported, and each begins with its handle.
static bool search(const struct runtime_image *image, uint64_t start, uint64_t end,
		   struct runtime_run *ret)
{
	uint64_t words[256], world_at = 0;
	for (uint64_t at = ALIGN_UP(start, sizeof(*words)); at < end; at += sizeof(words)) {
		size_t count = LESSER(sizeof(words), end - at) / sizeof(*words);
		if (!read_bytes(image->reader, at, words, count * sizeof(*words)))
			return false;
		for (size_t i = 0; i < count; i++) {
			uint32_t handle = int_at(words, i * sizeof(*words));
			if (handle == MPICH_WORLD)
				world_at = at + i * sizeof(*words);
			else if (handle == MPICH_SELF && world_at &&
				 compare_with_self(image, world_at, at + i * sizeof(*words), ret))
				return true;
		}
	}
	return false;
}

static void world_of_mpich(const struct runtime_image *image, const struct runtime_facts *facts,
			   struct runtime_run *ret)
{
	struct elf_segments segments;
	if (!link_entry_segments(image->reader, &image->entry, &segments))
		return;
	FOR_EACH (header, segments.headers, segments.count) {
		uint64_t start = segments.bias + header->p_vaddr;
		if (header->p_type == PT_LOAD && header->p_flags & PF_W &&
		    header->p_memsz <= MPICH_MAX_SEARCH &&
		    search(image, start + header->p_filesz, start + header->p_memsz, ret))
			return;
	}
}

static const struct runtime_row rows[] = {
	{ "mpi", "openmpi", "ompi_mpi_init", NULL, describe_open_mpi, state_of_open_mpi,
	  .run = world_of_open_mpi },
	{ "mpi", "mpich", "MPIR_Err_create_code", NULL, describe_mpich, state_of_mpich,
	  .run = world_of_mpich },
	{ 0 },
};
RUNTIME_ROWS(rows);
