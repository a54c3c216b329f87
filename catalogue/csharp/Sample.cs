// What a waiting compiler rehearses on.
List<int> numbers = [int.Parse(Console.ReadLine())];
foreach (var number in numbers)
{
    Console.WriteLine($"{number}: {numbers.Sum(one => one * number)}");
}
