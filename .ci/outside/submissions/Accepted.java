import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Scanner;

/** A linear solution. The checks put a fault in place of its one comment. */
public class Accepted {
    record Tower(int height, String line, Tower above) {}

    static final String[] FACES = {"front", "back", "left", "right", "top", "bottom"};

    public static void main(String[] arguments) {
        // At the start.
        Scanner input = new Scanner(System.in);
        StringBuilder output = new StringBuilder();
        for (int number = 1, cubes; (cubes = input.nextInt()) > 0; number++) {
            Tower empty = new Tower(0, "", null), best = empty;
            Tower[] byColor = new Tower[101];
            java.util.Arrays.fill(byColor, empty);
            for (int cube = 1; cube <= cubes; cube++) {
                int[] colors = new int[6];
                Tower[] above = new Tower[6];
                for (int face = 0; face < 6; face++) above[face] = byColor[colors[face] = input.nextInt()];
                for (int face = 0; face < 6; face++) {
                    Tower tower = new Tower(above[face].height + 1, cube + " " + FACES[face], above[face]);
                    if (tower.height >= byColor[colors[face ^ 1]].height) byColor[colors[face ^ 1]] = tower;
                    if (tower.height >= best.height) best = tower;
                }
            }
            Deque<String> lines = new ArrayDeque<>();
            for (Tower layer = best; layer != empty; layer = layer.above) lines.push(layer.line);
            output.append(number > 1 ? "\n" : "").append("Case #" + number + "\n" + best.height + "\n");
            output.append(String.join("\n", lines)).append("\n");
        }
        System.out.print(output);
    }
}
