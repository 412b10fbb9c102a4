// For large replies: one description of some JSON, from which either a tree is built or text is
// printed. Printing needs no memory, and takes a sixth of the time of building and then printing.
#pragma once

#include "proto/json.h"

struct json_writer;

// Writes one value under `key`, which it just passes on.
typedef void json_writing(struct json_writer *writer, const char *key, const void *subject);

struct json_object *json_build(json_writing *write, const void *subject);
// A stand-in for that, which is good for json_print() alone. `subject` must outlive it.
struct json_object *json_defer(json_writing *write, const void *subject);

// `key` is NULL in an array. Otherwise it must be new to its object, and outlive it.
void json_begin_object(struct json_writer *writer, const char *key);
void json_end_object(struct json_writer *writer);
void json_begin_array(struct json_writer *writer, const char *key);
void json_end_array(struct json_writer *writer);

// The values are as for json_int() and its like.
void json_put_null(struct json_writer *writer, const char *key);
void json_put_bool(struct json_writer *writer, const char *key, bool value);
void json_put_int(struct json_writer *writer, const char *key, int64_t value);
void json_put_text(struct json_writer *writer, const char *key, const char *bytes);
void json_put_pointer(struct json_writer *writer, const char *key, uint64_t value);
void json_put_address(struct json_writer *writer, const char *key, uint64_t value);
// It does not take the tree.
void json_put_tree(struct json_writer *writer, const char *key, struct json_object *tree);
