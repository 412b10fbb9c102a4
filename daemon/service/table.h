// The methods, their parameters, and checking a request against them.
#pragma once

#include "daemon/service/service.h"

#define MAX_PARAMETERS 12

struct call;

// An int is positive and fits 31 bits, unless it `counts`. An array holds strings, or ids.
struct parameter {
	const char *name; // NULL ends the list.
	enum json_type type;
	bool required;
	uint32_t flag; // What a boolean stands for in struct latt_opts.
	bool counts;   // From 0, and without that limit.
	enum {
		HOLDS_TEXT,
		HOLDS_IDS,
		HOLDS_PATHS,
		HOLDS_TOOLS
	} holds;
};

enum {
	METHOD_STREAMS = 1 << 0, // Events follow its reply.
	METHOD_SHARED = 1 << 1,	 // Clients that ask for the same get one stream between them.
	METHOD_LOADS = 1 << 2,	 // It puts code into the process, so each call is journalled.
	METHOD_OPENS = 1 << 7,	 // It opens the process itself, if it has one.
};

struct method {
	const char *name;
	const char *summary;
	struct json_object *(*run)(struct call *call); // NULL if only a daemon has it.
	unsigned int traits;			       // METHOD_* bits.
	const char *returns;			       // Its fields, in Varlink's language.
	struct parameter parameters[MAX_PARAMETERS + 1];
};

extern const struct method methods[];
extern const size_t method_count;

// NULL if there is none.
const struct method *method_find(const char *name);

// Returns a failure, or NULL.
struct json_object *method_check(const struct method *method, struct json_object *request);

// Whether the reply to that request is followed by events.
bool method_streams_to_caller(const struct method *method, struct json_object *request);

// The first string of a checked request that depends on the working directory, or NULL.
struct json_object *method_find_relative_path(const struct method *method,
					      struct json_object *request);

// The interface in Varlink's language. To be freed.
char *method_describe_all(void);
