// Debug files come compressed, and for libc's libdw would take longer to inflate it than all else
// that `stacks` does. So we do that: only what is of use, with libdeflate if it is installed, and
// in the background if a CPU is free.
#pragma once

#include <libelf.h>
#include <stdbool.h>

struct dwarf_image;

// NULL if there is nothing for us to inflate; libdw then takes `source` as it is.
struct dwarf_image *dwarf_image_create(Elf *source, bool in_background);
void dwarf_image_destroy(struct dwarf_image *image);

// Does what is left, and returns an ELF that lasts as long as the image; NULL if it is damaged.
Elf *dwarf_image_finish(struct dwarf_image *image);
