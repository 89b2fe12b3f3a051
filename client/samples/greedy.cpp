// A wrong solution to Tower of Cubes, to try `cubes stress` and `cubes grade` on.
// It is greedy: it starts with the first cube, and adds every later cube that fits.
#include <algorithm>
#include <iostream>
#include <string>

int main() {
    const char* faces[] = {"front", "back", "left", "right", "top", "bottom"};
    for (int number = 1, cubes; std::cin >> cubes && cubes > 0; ++number) {
        int height = 0, underneath = 0;
        std::string tower;
        for (int cube = 1; cube <= cubes; ++cube) {
            int colors[6];
            for (int& color : colors) std::cin >> color;
            if (cube == 1) underneath = colors[0];
            auto face = std::find(colors, colors + 6, underneath) - colors;
            if (face == 6) continue;
            tower += std::to_string(cube) + " " + faces[face] + "\n";
            underneath = colors[face ^ 1];
            ++height;
        }
        std::cout << (number > 1 ? "\n" : "") << "Case #" << number << "\n";
        std::cout << height << "\n" << tower;
    }
}
