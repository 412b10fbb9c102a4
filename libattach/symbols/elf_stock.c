#include "libattach/symbols/elf_stock.h"

#include <pthread.h>

#include "libattach/symbols/file_identity.h"
#include "libattach/symbols/module_elf.h"
#include "proto/macros.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t loans;
static struct item {
	Elf *elf; // It keeps a reference of its own, and so the mapping.
	struct stat status;
	const void *borrower;
	uint64_t last_loan;
} items[128];

// The free one that is of this file, or else the free one that has lain longest.
static struct item *reserve(const struct stat *status, const void *borrower)
{
	pthread_mutex_lock(&lock);
	struct item *best = NULL;
	FOR_EACH (item, items, ARRAY_SIZE(items)) {
		if (item->borrower)
			continue;
		bool fits = item->elf && file_is_unchanged(&item->status, status);
		if (fits || !best || item->last_loan < best->last_loan)
			best = item;
		if (fits)
			break;
	}
	if (best) {
		best->borrower = borrower;
		best->last_loan = ++loans;
	}
	pthread_mutex_unlock(&lock);
	return best;
}

Elf *elf_stock_borrow(int fd, const void *borrower)
{
	struct stat status;
	struct item *item =
		borrower && fd >= 0 && fstat(fd, &status) == 0 ? reserve(&status, borrower) : NULL;
	if (!item)
		return module_elf_from(fd);
	if (!item->elf || !file_is_unchanged(&item->status, &status)) {
		elf_end(item->elf);
		item->elf = module_elf_from(fd);
		item->status = status;
	}
	return item->elf ? elf_begin(-1, ELF_C_READ_MMAP, item->elf) : NULL;
}

void elf_stock_return(const void *borrower)
{
	pthread_mutex_lock(&lock);
	FOR_EACH (item, items, ARRAY_SIZE(items))
		if (item->borrower == borrower)
			item->borrower = NULL;
	pthread_mutex_unlock(&lock);
}
