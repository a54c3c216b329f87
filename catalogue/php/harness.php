<?php

// Shared by the verify and call harnesses: reads the request, and writes the record of results.

declare(strict_types=1);

namespace Tollbox;

function readRequest(): object
{
    return json_decode((string) file_get_contents('/tmp/.tollbox/order.json'));
}

function record(string $key, mixed $value): void
{
    $line = json_encode([$key => $value], JSON_PRESERVE_ZERO_FRACTION | JSON_INVALID_UTF8_SUBSTITUTE);
    file_put_contents('/tmp/.tollbox/record.jsonl', "$line\n", FILE_APPEND);
}

/** Prints an error without our frames. */
function show(\Throwable $error): void
{
    fwrite(STDERR, preg_replace('~^#\d+ (/opt/tollbox/|\{main}).*\n?~m', '', "$error\n"));
}

/** A function or a class of the submission's, in whichever namespace it is. */
function qualified(string $name, bool $isClass): string
{
    $known = $isClass ? get_declared_classes() : get_defined_functions()['user'];
    $matches = preg_grep('/^(?!tollbox\\\\)(.*\\\\)?' . preg_quote($name, '/') . '$/i', $known);
    return end($matches) ?: $name;
}
