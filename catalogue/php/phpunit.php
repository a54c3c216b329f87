<?php

// Runs a test class with PHPUnit 10 or later, whose own runner wants each class in a file of its name.

namespace Tollbox;

use PHPUnit\Event;
use PHPUnit\Framework\TestCase;
use PHPUnit\Framework\TestSuite;

/** @param \ReflectionClass<TestCase> $class */
function runTestCase(\ReflectionClass $class): bool
{
    static $listener;
    if ($listener === null) {
        $listener = new class implements Event\Tracer\Tracer {
            public bool $passed = true;

            public function trace(Event\Event $event): void
            {
                $name = method_exists($event, 'test') ? $event->test()->name() : 'PHPUnit';
                if ($event instanceof Event\Test\Passed || $event instanceof Event\Test\Skipped) {
                    test($name, $event instanceof Event\Test\Passed ? 'pass' : 'skip');
                } elseif (preg_match('/(Failed|Errored|PhpunitErrorTriggered)$/', $event::class) && !str_contains($event::class, 'Preparation')) {
                    $error = method_exists($event, 'throwable') ? $event->throwable() : null;
                    $line = preg_match('/code_test\.php:(\d+)/', $error?->stackTrace() ?? '', $place) ? "line $place[1]: " : '';
                    $this->passed = test($name, 'fail', $line . ($error?->message() ?? $event->asString()));
                }
            }
        };
        (new \PHPUnit\TextUI\Configuration\Builder())->build(['phpunit', '--no-configuration']);
        Event\Facade::instance()->registerTracer($listener);
        \PHPUnit\TestRunner\TestResult\Facade::init();
        Event\Facade::instance()->seal();
    }
    TestSuite::fromClassReflector($class)->run();
    return $listener->passed;
}
