<?php

// Function mode: calls one function with each case's arguments, and records its result or error.

namespace Tollbox;

require __DIR__ . '/harness.php';

const LINKS = ['ListNode' => ['next'], 'TreeNode' => ['left', 'right']];

function unfit(string $message): never
{
    record('unfit', $message);
    exit(0);
}

function decode(mixed $value, ?string $type): mixed
{
    $type = preg_replace('/^\?|\|null$|^null\|/i', '', $type ?? '');
    if (is_array($value) && isset(LINKS[$type])) {
        $nodes = array_map(fn ($item) => $item === null ? null : new (qualified($type, true))($item), $value);
        $child = 1;
        foreach (array_filter($nodes) as $node) {
            foreach (LINKS[$type] as $link) {
                $node->$link = $nodes[$child++] ?? null;
            }
        }
        return $nodes[0] ?? null;
    }
    if (is_array($value) || is_object($value)) {
        return array_map(fn ($item) => decode($item, preg_replace('/\[]$/', '', $type)), (array) $value);
    }
    return $type === 'float' && is_string($value) ? (['NaN' => NAN, 'Infinity' => INF, '-Infinity' => -INF][$value] ?? $value) : $value;
}

function encode(mixed $value, int $depth = 0): mixed
{
    $links = is_object($value) ? LINKS[(new \ReflectionClass($value))->getShortName()] ?? null : null;
    $each = fn (array $items) => array_map(fn ($item) => encode($item, $depth + 1), $items);
    return match (true) {
        $depth > 120 => unfit('The result nests more than 120 deep, or holds itself.'),
        is_float($value) && !is_finite($value) => is_nan($value) ? 'NaN' : ($value > 0 ? 'Infinity' : '-Infinity'),
        $value === null || is_scalar($value) => $value,
        // An empty array is both a list and a map.
        $value === [] => ["\0empty" => true],
        is_array($value) => $each($value),
        $links !== null => levelOrder($value, $links),
        $value instanceof \Traversable => encode(iterator_to_array($value, !$value instanceof \Generator), $depth + 1),
        $value instanceof \JsonSerializable => encode($value->jsonSerialize(), $depth + 1),
        $value instanceof \BackedEnum => $value->value,
        is_object($value) && !$value instanceof \Closure => (object) $each(get_object_vars($value)),
        default => unfit('The result holds a ' . get_debug_type($value) . ', which has no form in JSON.'),
    };
}

/**
 * @param list<string> $links
 * @return list<mixed>
 */
function levelOrder(object $root, array $links): array
{
    for ($nodes = [$root], $index = 0; $index < count($nodes); $index++) {
        count($nodes) <= 4_000_000 || unfit("The result's nodes form a cycle.");
        foreach ($nodes[$index] ? $links : [] as $link) {
            $nodes[] = $nodes[$index]->$link;
        }
    }
    while (!end($nodes)) {
        array_pop($nodes);
    }
    return array_map(fn ($node) => $node?->val, $nodes);
}

function threw(\Throwable $error): void
{
    show($error);
    record('threw', ['types' => [$error::class, ...array_values(class_parents($error))], 'message' => $error->getMessage()]);
}

/**
 * A design problem: makes an object, and calls its methods in turn.
 *
 * @param list<string> $names
 * @param list<list<mixed>> $argumentLists
 */
function callMethods(array $names, array $argumentLists): void
{
    try {
        $instance = new (qualified($names[0], true))(...decode($argumentLists[0], null));
        $results = [null];
        foreach (array_slice($names, 1, preserve_keys: true) as $index => $name) {
            is_callable([$instance, $name]) || unfit("$names[0] has no method $name.");
            $results[] = encode($instance->$name(...decode($argumentLists[$index], null)));
        }
        record('returned', $results);
    } catch (\Throwable $error) {
        threw($error);
    }
}

function call(object $request, object $case): void
{
    $function = $request->function;
    $owner = $function->class === null ? null : qualified($function->class, true);
    $method = $owner === null ? null : new \ReflectionMethod($owner, $function->name);
    $callee = $method?->getClosure($method->isStatic() ? null : new $owner()) ?? qualified($function->name, false);
    $types = array_column($function->parameters, 'type', 'name');
    $arguments = [];
    foreach ($case->args as $index => $value) {
        $name = $case->names[$index] ?? array_keys($types)[$index] ?? '';
        $arguments[$case->names[$index] ?? $index] = decode($value, $types[$name] ?? null);
    }
    try {
        [$result, $type] = [$callee(...$arguments), $function->returns];
    } catch (\Throwable $error) {
        // An error raised before the function was entered must not count as one that a case expects.
        if ($error instanceof \TypeError && str_contains($error->getMessage(), __FILE__)) {
            unfit(preg_replace('~,? (called |passed )in /opt/.*? on line \d+~', '', $error->getMessage()));
        }
        threw($error);
        return;
    }
    if ($request->resultFrom !== null) {
        [$result, $type] = [array_values($arguments)[$request->resultFrom], array_values($types)[$request->resultFrom]];
    }
    record('returned', $result === null && preg_match('/(List|Tree)Node/', $type ?? '') ? [] : encode($result));
}

function runCases(object $request): void
{
    foreach ([$request, ...$request->more] as $case) {
        $began = hrtime(true);
        in_array('design', $request->function->marks) ? callMethods(...$case->args) : call($request, $case);
        if ($request->more) {
            echo $request->separator;
            fwrite(STDERR, $request->separator);
            record('took', intdiv(hrtime(true) - $began, 1000));
        }
    }
}

// Online judges define ListNode and TreeNode, so solutions often do not.
spl_autoload_register(function (string $class): void {
    if (isset(LINKS[$class])) {
        require_once __DIR__ . "/$class.php";
    }
});
// Load the code at the top level, so that its variables are global.
try {
    require 'code.php';
} catch (\CompileError $error) {
    show($error);
    record('broken', 'The code failed before the call: ' . $error->getMessage());
    exit(0);
}
runCases(readRequest());
