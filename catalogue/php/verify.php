<?php

// Runs a caller's tests, and then their PHPUnit classes and every test* function that they did not use.

namespace Tollbox;

require __DIR__ . '/harness.php';

const TESTS = '/box/code_test.php';

function describe(\Throwable $error): string
{
    $frames = [['file' => $error->getFile(), 'line' => $error->getLine()], ...$error->getTrace()];
    $line = current(array_filter($frames, fn ($frame) => ($frame['file'] ?? '') === TESTS))['line'] ?? 0;
    $what = $error::class . ': ' . $error->getMessage();
    return $line ? "line $line, `" . trim(file(TESTS)[$line - 1] ?? '') . "`: $what" : $what;
}

function test(string $name, string $result, ?string $message = null): bool
{
    record('test', ['name' => $name, 'result' => $result, 'message' => $message]);
    return $result !== 'fail';
}

/** What the tests' own `exit` and `die` become. A message, as in `or die("failed")`, is a failure. */
function leave(int|string $status = 0): never
{
    if (is_string($status) && $status !== '') {
        echo $status;
        record('failure', 'The tests stopped with: ' . trim($status));
    }
    exit($status ? (is_int($status) ? $status : 1) : finish());
}

function finish(): int
{
    static $unused;
    $unused ??= array_filter(readRequest()->tests->functions, fn ($one) => !$one->class && !$one->is_used && stripos($one->name, 'test') === 0);
    $passed = true;
    while ($function = array_shift($unused)) {
        try {
            qualified($function->name, false)();
            test($function->name, 'pass');
        } catch (\Throwable $error) {
            $passed = test($function->name, 'fail', describe($error));
            show($error);
        }
    }
    $passed = (!class_exists('PHPUnit\Framework\TestCase', false) || runPhpUnit()) && $passed;
    record('end', true);
    return $passed ? 0 : 1;
}

function runPhpUnit(): bool
{
    $passed = true;
    foreach (array_filter(get_declared_classes(), fn ($class) => (new \ReflectionClass($class))->getFileName() === TESTS) as $class) {
        if (is_subclass_of($class, 'PHPUnit\Framework\TestCase') && !(new \ReflectionClass($class))->isAbstract()) {
            require_once __DIR__ . '/phpunit.php';
            $passed = runTestCase(new \ReflectionClass($class)) && $passed;
        }
    }
    return $passed;
}

set_exception_handler(function (\Throwable $error): void {
    record('failure', preg_replace('/^line/', 'Failed at line', describe($error)));
    show($error);
    exit(255);
});

if (str_contains((string) file_get_contents(TESTS), 'PHPUnit')) {
    require 'PHPUnit/Autoload.php';
}
// Load the files at the top level, so that their variables are global.
if (!str_contains((string) file_get_contents(TESTS), 'code.php')) {
    require 'code.php';
}
require TESTS;
if (readRequest()->codeLines && !isset($tollboxReachedEnd)) {
    record('failure', 'The joined source ended before its last line, so the tests may not have run.');
}
exit(finish());
