import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;

/** A pre-started compiler builds this sample to warm up, before its job arrives. */
public class Sample {
    public static void main(String[] arguments) {
        List<Integer> numbers = new ArrayList<>(List.of(new Scanner(System.in).nextInt()));
        for (int number : numbers) {
            System.out.println(number + ": " + numbers.stream().mapToInt(one -> one * number).sum());
        }
    }
}
