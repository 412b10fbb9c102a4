// A library that defines what importer.c and plugin.c use. A second copy can interpose the first.
int shared_count = 7;
__thread int shared_local = 3;

int called_early(void)
{
	return shared_count + shared_local;
}

int called_late(void)
{
	return called_early();
}

int shop_open(int hour) __asm__("_ZN4shop4openEi");
int shop_open(int hour)
{
	return hour;
}
