// The second file of variables.c's program.
struct hidden {
	int secret;
};

__attribute__((used)) static int twin = 2;

struct hidden *other_hidden(void);
struct hidden *other_hidden(void)
{
	static struct hidden hidden = { 99 };
	return &hidden;
}
