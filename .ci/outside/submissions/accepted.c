// The usual quadratic solution, in both C and C++. The checks define these to plant a fault.
#ifndef LOOK_BACK
#define LOOK_BACK 500
#endif
#ifndef BASE_AMONG_LAST
#define BASE_AMONG_LAST 500
#endif
#ifndef AT_START
#define AT_START
#endif
#ifndef AT_END
#define AT_END
#endif

#include <stdio.h>
#include <stdlib.h>

static int color[3000], height[3000], above[3000];

static void print_tower(int base) {
    const char* faces[] = {"front", "back", "left", "right", "top", "bottom"};
    if (above[base] >= 0) print_tower(above[base]);
    printf("%d %s\n", base / 6 + 1, faces[base % 6]);
}

int main(void) {
    AT_START;
    for (int number = 1, cubes; scanf("%d", &cubes) == 1 && cubes > 0; ++number) {
        for (int face = 0; face < 6 * cubes; ++face)
            if (scanf("%d", &color[face]) != 1) return 1;
        int base = -1;
        for (int lower = 0; lower < 6 * cubes; ++lower) {
            int cube = lower / 6, first = cube > LOOK_BACK ? cube - LOOK_BACK : 0;
            height[lower] = 1, above[lower] = -1;
            for (int upper = 6 * first; upper < 6 * cube; ++upper)
                if (color[upper ^ 1] == color[lower] && height[upper] >= height[lower])
                    height[lower] = height[upper] + 1, above[lower] = upper;
            if (cube >= cubes - BASE_AMONG_LAST && (base < 0 || height[lower] > height[base]))
                base = lower;
        }
        printf("%sCase #%d\n%d\n", number > 1 ? "\n" : "", number, height[base]);
        print_tower(base);
    }
    fflush(stdout);
    AT_END;
}
