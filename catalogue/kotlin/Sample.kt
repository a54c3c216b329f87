// What a waiting compiler rehearses on.
fun main() {
    val numbers = readln().split(" ").map { it.toInt() }
    for (number in numbers) println("$number: ${numbers.sumOf { it * number }}")
}
