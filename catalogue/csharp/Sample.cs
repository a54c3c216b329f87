// A pre-started compiler builds this sample to warm up, before its job arrives.
List<int> numbers = [int.Parse(Console.ReadLine())];
foreach (var number in numbers)
{
    Console.WriteLine($"{number}: {numbers.Sum(one => one * number)}");
}
