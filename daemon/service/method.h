// A method of the service. Each is a file in methods/ that ends in METHOD(): there is no list to
// edit. methods/load.c is a small model.
#pragma once

#include "daemon/service/reply.h"

#define MAX_PARAMETERS 12

// What a method is given, once its request has been checked and its process opened.
struct call {
	struct json_object *request;
	struct latt_process *process;  // A method that keeps it sets this to NULL.
	struct latt_opts opts;	       // The timeout and the flags that the request names.
	struct service_stream *stream; // Set by a method whose reply is followed by events.
	bool is_only_printed;	       // So the reply may hold what json_defer() makes.
};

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

// clang-format off
#define PARAMETER_TIMEOUT { "timeout_ms", json_type_int }
#define PARAMETERS_PROCESS { "pid", json_type_int, .required = true }, \
	{ "birth", json_type_int, .counts = true }, PARAMETER_TIMEOUT
#define PARAMETER_SECCOMP { "assume_seccomp_ok", json_type_boolean, .flag = LATT_ASSUME_SECCOMP_OK }
#define PARAMETER_FOLLOW { "follow", json_type_boolean, .flag = LATT_FOLLOW }
// clang-format on

#define RETURNS_STREAM "id: ?int, pid: ?int, event: ?object, end: ?object"

enum {
	METHOD_STREAMS = 1 << 0, // Events follow its reply.
	METHOD_SHARED = 1 << 1,	 // Clients that ask for the same get one stream between them.
	METHOD_OPENS = 1 << 2,	 // It opens the process itself, if it has one.
};

struct method {
	const char *name;
	const char *summary;
	struct json_object *(*run)(struct call *call); // NULL if only a daemon has it.
	unsigned int traits;			       // METHOD_* bits.
	// If it can put code into the process: that of a checked request, to be released; or NULL.
	// A daemon journals it, and a choice by --name needs consent.
	struct json_object *(*code)(struct json_object *request);
	struct parameter parameters[MAX_PARAMETERS + 1];
	const char *returns; // Its fields, in Varlink's language.
};

#define METHOD(id)                                                                               \
	static const struct method id##_method;                                                  \
	static const struct method *const id##_entry __attribute__((used, section("methods"))) = \
		&id##_method;                                                                    \
	static const struct method id##_method

// Makes the attachment, which it takes, the call's stream; and returns the beginning of the reply.
// `if_stopped` is the stream's `ended_by` unless the process's fate ends it.
struct json_object *stream_begin(struct call *call, struct latt_attachment *attachment,
				 const char *if_stopped);
