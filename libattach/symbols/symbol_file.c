#include "libattach/symbols/symbol_file.h"

#include <sys/mman.h>

#include "libattach/base/scope.h"
#include "libattach/symbols/dwz_link.h"

#define MAX_UNUSED 64

static pthread_mutex_t shelf_lock = PTHREAD_MUTEX_INITIALIZER;
static struct symbol_file *shelf;

// Takes `elf`, which may be NULL.
static struct symbol_file *create(Elf *elf)
{
	struct symbol_file *file = elf ? malloc(sizeof(*file)) : NULL;
	if (file)
		*file = (struct symbol_file){ .lock = PTHREAD_MUTEX_INITIALIZER, .elf = elf };
	else
		elf_end(elf);
	return file;
}

// Returns its partner, which is still to be put.
static struct symbol_file *destroy(struct symbol_file *file)
{
	struct symbol_file *partner = file->partner;
	source_index_deinit(&file->sources);
	symbol_table_deinit(&file->symbols);
	dwarf_end(file->dwarf);
	dwarf_end(file->partner_dwarf);
	dwarf_image_destroy(file->image);
	elf_end(file->partner_elf);
	elf_end(file->elf);
	free(file);
	return partner;
}

static int take_snapshot(const struct file_identity *found)
{
	AUTO_CLOSE int copy = memfd_create("lateattach-symbols", MFD_CLOEXEC);
	ssize_t size = found->status.st_size;
	return write(copy, found->bytes, (size_t)size) == size ? take_fd(&copy) : -1;
}

// It gets an Elf of its own, since the caller goes on using the other without the lock.
static struct symbol_file *create_shared(const struct file_identity *found, int fd, bool snapshot)
{
	AUTO_CLOSE int copy = snapshot ? take_snapshot(found) : -1;
	int source = copy >= 0 ? copy : fd;
	struct symbol_file *file = create(module_elf_from(source));
	if (file && !file_identity_read(file->elf, source, &file->identity)) {
		destroy(file);
		return NULL;
	}
	if (file) {
		file->is_shared = true;
		file->identity.is_snapshot = copy >= 0;
	}
	return file;
}

static struct symbol_file *take_from_shelf(const struct file_identity *found, int fd)
{
	bool has_copies = false;
	for (struct symbol_file **link = &shelf, *file; (file = *link); link = &file->next) {
		enum file_likeness likeness = file_identity_compare(&file->identity, found);
		has_copies |= likeness == FILE_ALIKE;
		if (likeness == FILE_SAME) {
			*link = file->next;
			return file;
		}
	}
	return create_shared(found, fd, has_copies);
}

struct symbol_file *symbol_file_get(Elf *elf, int fd)
{
	struct file_identity found;
	struct symbol_file *file = NULL;
	if (elf && fd >= 0 && file_identity_read(elf, fd, &found)) {
		pthread_mutex_lock(&shelf_lock);
		if ((file = take_from_shelf(&found, fd))) {
			file->users++;
			file->next = shelf;
			shelf = file;
		}
		pthread_mutex_unlock(&shelf_lock);
	}
	return file || !elf ? file : create(elf_begin(-1, ELF_C_READ_MMAP, elf));
}

// Returns one that has made way for it, or NULL.
static struct symbol_file *put_on_shelf(struct symbol_file *file)
{
	pthread_mutex_lock(&shelf_lock);
	// No thread of ours may outlive the call that started it.
	if (!--file->users && !file->read_dwarf) {
		dwarf_image_destroy(file->image);
		file->image = NULL;
	}
	struct symbol_file **link = &shelf;
	for (size_t unused = 0; *link && (unused += !(*link)->users) <= MAX_UNUSED;)
		link = &(*link)->next;
	struct symbol_file *oldest = *link;
	if (oldest)
		*link = oldest->next;
	pthread_mutex_unlock(&shelf_lock);
	return oldest;
}

void symbol_file_put(struct symbol_file *file)
{
	while (file && (!file->is_shared || (file = put_on_shelf(file))))
		file = destroy(file);
}

const struct symbol_table *symbol_file_symbols(struct symbol_file *file, Dwfl_Module *module)
{
	if (!file)
		return NULL;
	pthread_mutex_lock(&file->lock);
	bool has_symtab = module_elf_section(file->elf, ".symtab");
	if (!file->read_symbols && has_symtab)
		symbol_table_read_file(&file->symbols, file->elf);
	else if (!file->read_symbols && module)
		symbol_table_read_module(&file->symbols, module);
	file->read_symbols |= has_symtab || module;
	bool has_any = (has_symtab || module) && file->symbols.count;
	pthread_mutex_unlock(&file->lock);
	return has_any ? &file->symbols : NULL;
}

bool symbol_file_pair(struct symbol_file *file, struct symbol_file **partner, Elf **partner_elf)
{
	pthread_mutex_lock(&file->lock);
	bool agrees = !file->has_partner || file->partner == *partner;
	if (!file->has_partner) {
		file->partner = *partner;
		file->partner_elf = *partner_elf;
		*partner = NULL;
		*partner_elf = NULL;
	}
	file->has_partner = true;
	pthread_mutex_unlock(&file->lock);
	return agrees;
}

void symbol_file_prepare_dwarf(struct symbol_file *file)
{
	// If it is locked, another target is at work on it.
	if (pthread_mutex_trylock(&file->lock))
		return;
	if (!file->image && !file->read_dwarf)
		file->image = dwarf_image_create(file->elf, true);
	pthread_mutex_unlock(&file->lock);
}

static bool join_partner(struct symbol_file *file)
{
	if (!dwz_link_read(file->elf).leads_on)
		return true;
	if (file->partner_elf)
		file->partner_dwarf = dwarf_begin_elf(file->partner_elf, DWARF_C_READ, NULL);
	dwarf_setalt(file->dwarf, file->partner_dwarf);
	return file->partner_dwarf;
}

Dwarf *symbol_file_dwarf(struct symbol_file *file)
{
	if (file->read_dwarf)
		return file->dwarf;
	file->read_dwarf = true;
	if (!file->image)
		file->image = dwarf_image_create(file->elf, false);
	Elf *elf = file->image ? dwarf_image_finish(file->image) : file->elf;
	file->dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
	if (!file->dwarf) {
		file->fault = SYMBOL_FILE_DAMAGED;
	} else if (!join_partner(file)) {
		file->fault = "the dwz file that its DWARF refers to is missing";
		dwarf_end(file->dwarf);
		file->dwarf = NULL;
	}
	return file->dwarf;
}
