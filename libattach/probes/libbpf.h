// libbpf, loaded when the first watch needs it. Linking it would make every other command start
// measurably later.
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "libattach/base/error.h"

// clang-format off
#define LIBBPF_CALLS(EACH) \
	EACH(bpf_iter_create) \
	EACH(bpf_link_create) \
	EACH(bpf_map__name) \
	EACH(bpf_map__reuse_fd) \
	EACH(bpf_map_create) \
	EACH(bpf_map_delete_elem) \
	EACH(bpf_map_get_next_key) \
	EACH(bpf_map_lookup_elem) \
	EACH(bpf_map_update_elem) \
	EACH(bpf_object__close) \
	EACH(bpf_object__find_map_fd_by_name) \
	EACH(bpf_object__find_program_by_name) \
	EACH(bpf_object__load) \
	EACH(bpf_object__next_map) \
	EACH(bpf_object__open_mem) \
	EACH(bpf_prog_load) \
	EACH(bpf_program__autoload) \
	EACH(bpf_program__fd) \
	EACH(bpf_program__set_autoload) \
	EACH(bpf_program__set_expected_attach_type) \
	EACH(bpf_raw_tracepoint_open) \
	EACH(libbpf_set_print) \
	EACH(ring_buffer__consume) \
	EACH(ring_buffer__free) \
	EACH(ring_buffer__new)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declarator
#define LIBBPF_POINTER(name) __typeof__(name) *name;
extern struct libbpf_calls {
	LIBBPF_CALLS(LIBBPF_POINTER)
} libbpf;

// Must have succeeded before `libbpf` is used.
struct latt_error *libbpf_load(void);

// One of our embedded objects, not yet loaded. Returns NULL with errno set.
struct bpf_object *libbpf_open(const char *image, const char *end);

// libbpf has one printer for the whole process, and by default that writes to stderr. So an object
// is opened and loaded between these two.
void libbpf_hush(void);
void libbpf_unhush(void);
