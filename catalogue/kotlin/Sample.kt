// A pre-started compiler builds this sample to warm up, before its job arrives.
fun main() {
    val numbers = readln().split(" ").map { it.toInt() }
    for (number in numbers) println("$number: ${numbers.sumOf { it * number }}")
}
