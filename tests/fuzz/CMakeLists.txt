# Every build of the tests compiles the fuzzers, so that they keep up. Linking one needs clang.
file(GLOB fuzzers CONFIGURE_DEPENDS fuzz_*.c)
add_custom_target(fuzzers)
add_library(expression_parser STATIC ../../libattach/print/expression.c
	../../libattach/print/scanner.c ../../libattach/base/error.c ../../libattach/base/pool.c)
target_link_libraries(expression_parser PUBLIC proto)
file(GLOB trace_sources ../../cli/trace/ctf_*.c ../../cli/trace/perfetto_*.c)
add_library(trace_formats STATIC ${trace_sources} ../../cli/trace/fields.c ../../cli/trace/format.c
	../../cli/labels/record.c
	../../cli/trace/jsonl.c ../../cli/trace/pack.c ../../cli/trace/summary.c ../../cli/message.c
	../../cli/trace/spool.c ../../cli/output.c ../../libattach/base/array.c ../../libattach/base/file.c)
target_link_libraries(trace_formats PUBLIC profile proto_json)
add_library(node_replies STATIC ../../cli/nodes/envelope.c ../../cli/nodes/hostlist.c
	../../cli/nodes/roster.c)
target_link_libraries(node_replies PUBLIC merging)
file(GLOB view_sources ../../cli/view_*.c)
add_library(views STATIC ${view_sources} ../../cli/bytes.c ../../cli/table.c)
target_link_libraries(views PUBLIC merging)
foreach(source ${fuzzers})
	get_filename_component(name ${source} NAME_WE)
	if(LATEATTACH_FUZZ)
		add_executable(${name} ${source})
		target_link_options(${name} PRIVATE -fsanitize=fuzzer)
	else()
		add_library(${name} OBJECT ${source})
	endif()
	target_link_libraries(${name} PRIVATE node_replies views merging rule_text expression_parser
		trace_formats profile proto_json demangle)
	add_dependencies(fuzzers ${name})
endforeach()
