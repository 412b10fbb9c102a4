// A library whose variables tell its copies and its builds apart.
#ifdef REBUILT
double padding[64] = { 1 };
double plugged = 0.5;
#else
int plugged;
#endif
__attribute__((used)) static int private_to_it;
__thread int plugged_here;

void plug(int number);
void plug(int number)
{
	plugged = number;
	private_to_it = number + 1;
	plugged_here = number + 2;
}
