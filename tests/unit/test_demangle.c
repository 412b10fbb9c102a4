// What c++filt cannot vouch for: newer symbols, its own faults, small buffers and limits.
#include <errno.h>
#include <lateattach/demangle.h>
#include <stdio.h>

#include "tests/unit/unit.h"

static char name[1 << 16], symbol[1 << 17];

static const struct example {
	const char *symbol, *name;
	unsigned flags;
} examples[] = {
	{ "_ZNSs4swapERSs@@GLIBCXX_3.4",
	  "std::basic_string<char, std::char_traits<char>, std::allocator<char> >::swap"
	  "@@GLIBCXX_3.4",
	  LATT_DEMANGLE_NO_PARAMETERS },
	{ "_Z1fIiEvT_.isra.0.cold", "void f<int>(int) [clone .isra.0] [clone .cold]" },
	{ "_Z1fIiEvT_.isra.0.cold", "f<int>", LATT_DEMANGLE_NO_PARAMETERS },
	{ "_ZL5table.llvm.12", "table [clone .llvm.12]" },
	{ "_ZGR4kept_", "reference temporary #0 for kept" },
	{ "_Z1fIJEiEvDpT_T0_", "void f<int>(int)" },
	{ "_Z1fIA3_KiERKT_v", "int const (&f<int const [3]>()) [3]" },
	// S2_ is "T&&", first with g's T and then with f's.
	{ "_Z1fIZ1gIiEvOT_E1AEvS2_", "void f<g<int>(int&&)::A>(g<int>(int&&)::A&&)" },
	{ "_Z1fIiEDTnxfp_ET_", "decltype (noexcept({parm#1})) f<int>(int)" },
	{ "_ZNH1A1fERS_", "A::f(this A&)" },
	{ "_Z1fITnDaLi1EEvv", "void f<1>()" },
	{ "_Z1fIiEvT_Q5SmallIS0_E", "void f<int>(int)" },
	{ "_Z1fITk5SmalliQrqXfp_TT_EEvv", "void f<int>()" },
	{ "_ZN4shopW4tillWP4cash4openEv", "shop::open@till:cash()" },
	{ "_Z1fDF16_DB7_u7__decayIiE", "f(_Float16, _BitInt(7), __decay(int))" },

	{ "_ZN1a5$u5927$17h0123456789abcdefE", NULL },
	{ "_ZN1a8_$u5927$17h0123456789abcdefE.llvm.1", "a::大", LATT_DEMANGLE_NO_HASHES },
	{ "_RNvCs0_1au8gdel_5qa", "a[2]::gödel" },
	{ "_RIC1aKnn80000000000000000000000000000000_E", "a::<-0x80000000000000000000000000000000>",
	  LATT_DEMANGLE_NO_HASHES },
	{ "_RIC1aKRe68690a_KTb1_EKAh1_h2_EKVC1PS1xj3_EE",
	  "a::<\"hi\\n\", (true,), [1, 2], P { x: 3 }>", LATT_DEMANGLE_NO_HASHES },

	{ "", NULL },
	{ "main", NULL },
	{ "i", NULL },
	{ "_Z", NULL },
	{ "_Z9short", NULL },
	{ "_Z4294967297a", NULL },
	{ "_Z1fS_", NULL },
	{ "_Z1fT_", NULL },
	{ "_Z1fIT_EvT_", NULL },
	{ "_ZN1AcvT_IS0_EEv", NULL },
	{ "_Z1fv!", NULL },
	{ "_Z1fv", NULL, 1 << 20 },
	{ "_R", NULL },
	{ "_RB_", NULL },
	{ "_RNvB_1a", NULL },
	{ "_R1C1a", NULL },
	{ "_RIC1aL0_E", NULL },
	{ "_RCu3_999", NULL },
};

static void examples_read_as_they_should(void **state)
{
	errno = EDOM;
	FOR_EACH (example, examples, ARRAY_SIZE(examples)) {
		const char *result =
			latt_demangle(example->symbol, name, sizeof(name), example->flags);
		assert_string_equal(result, example->name ? example->name : example->symbol);
		assert_ptr_equal(result, example->name ? name : example->symbol);
	}
	assert_int_equal(errno, EDOM);
	assert_null(latt_demangle(NULL, name, sizeof(name), 0));
}

static void no_start_of_a_symbol_is_read_past_its_end(void **state)
{
	FOR_EACH (example, examples, ARRAY_SIZE(examples))
		for (int length = 0; example->symbol[length]; length++) {
			snprintf(symbol, sizeof(symbol), "%.*s", length, example->symbol);
			const char *start = copy_to_edge(symbol, length + 1);
			const char *result = latt_demangle(start, name, sizeof(name), 0);
			assert_true(result == start || result == name);
		}
}

static void a_name_is_cut_between_characters(void **state)
{
	const char *whole = "_RNvC1au8gdel_5qa";
	const char *by_size[] = { whole,   whole,    whole,	whole,	   "...",     "a...",
				  "a:...", "a::...", "a::g...", "a::g...", "a::gödel" };
	for (size_t size = 0; size < ARRAY_SIZE(by_size); size++)
		assert_string_equal(latt_demangle(whole, copy_to_edge(name, size), size,
						  LATT_DEMANGLE_NO_HASHES),
				    by_size[size]);
}

static char *repeat(char *end, const char *text, int count)
{
	while (count--)
		end = stpcpy(end, text);
	return end;
}

static void a_long_symbol_needs_a_long_buffer(void **state)
{
	repeat(stpcpy(symbol, "_Z1f"), "i", 1000);
	assert_ptr_equal(latt_demangle(symbol, name, 4096, 0), symbol);
	assert_int_equal(strlen(latt_demangle(symbol, name + 1, sizeof(name) - 1, 0)),
			 strlen("f()") + 1000 * strlen("int, ") - strlen(", "));

	repeat(stpcpy(symbol, "_RC65536"), "a", 65536);
	assert_ptr_equal(latt_demangle(symbol, name, sizeof(name), 0), symbol);
}

// Each type holds the one before it twice, so the last is 2^35 times as long as the first.
static char *doubling_types(char *end)
{
	end = stpcpy(end, "1AIiE");
	for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *digit; digit++)
		end += sprintf(end, "S_IS%c_S%c_E", *digit, *digit);
	return end;
}

static void endless_names_are_cut(void **state)
{
	doubling_types(stpcpy(symbol, "_Z1f"));
	assert_string_equal(latt_demangle(symbol, name, sizeof(name), 0) + sizeof(name) - 4, "...");

	// Tuples, each of the one inside it twice. That starts at the offset after its own.
	char *end = stpcpy(repeat(stpcpy(symbol, "_RIC1a"), "T", 30), "u");
	for (int offset = 34; offset > 4; offset--)
		end += sprintf(end, "B%c_E", "0123456789abcdefghijklmnopqrstuvwxyz"[offset - 1]);
	stpcpy(end, "E");
	assert_string_equal(latt_demangle(symbol, name, sizeof(name), 0) + sizeof(name) - 4, "...");
}

// Before it writes anything, an expansion searches all of its pattern for a pack.
static void endless_silent_work_is_given_up(void **state)
{
	stpcpy(doubling_types(stpcpy(symbol, "_Z1fDpFv")), "E");
	assert_ptr_equal(latt_demangle(symbol, name, sizeof(name), 0), symbol);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(examples_read_as_they_should),
		cmocka_unit_test(no_start_of_a_symbol_is_read_past_its_end),
		cmocka_unit_test(a_name_is_cut_between_characters),
		cmocka_unit_test(a_long_symbol_needs_a_long_buffer),
		cmocka_unit_test(endless_names_are_cut),
		cmocka_unit_test(endless_silent_work_is_given_up),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
