// Calls the tests' `main`, and prints the first argument once it has ended.
import '/box/main.dart' as tests;

Future<void> main(List<String> arguments) async {
  final Function run = tests.main;
  await (run is dynamic Function() ? run() : run(arguments.sublist(1)));
  print(arguments.first);
}
