// The readers of pprof and folded files. What they accept can be shown and written in each format,
// and comes back from ours with the same totals.
#include "libattach/base/scope.h"
#include "profile/formats.h"
#include "profile/merge.h"
#include "profile/view.h"
#include "tests/fuzz/fuzz.h"

static void write_all(const struct profile *profile)
{
	static const char *const names[] = { "folded", "speedscope", "html" };
	FILE *nowhere = fopen("/dev/null", "we");
	REQUIRE(nowhere);
	FOR_EACH (name, names, ARRAY_SIZE(names))
		REQUIRE(profile_format_named(*name)->write(profile, nowhere));
	fclose(nowhere);
	AUTO_JSON struct json_object *flat = profile_view(profile, &(struct profile_view){ 0 });
	REQUIRE(flat);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct profile_complaint complaint = { "" };
	AUTO_PROFILE struct profile *profile = profile_read((const char *)data, size, &complaint);
	if (!profile) {
		REQUIRE(strstr(complaint.text, "byte ") || strstr(complaint.text, "line "));
		return 0;
	}
	write_all(profile);
	AUTO_FREE char *packed = profile_pack(profile);
	REQUIRE(packed);
	AUTO_PROFILE struct profile *again = profile_unpack(packed, &complaint);
	REQUIRE(again && again->type_count == profile->type_count && again->lost == profile->lost);
	for (size_t type = 0; type < profile->type_count; type++)
		REQUIRE(profile_totals(again, type).all == profile_totals(profile, type).all);
	profile_merge(again, profile);
	return 0;
}
