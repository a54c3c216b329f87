# The sandbox sends SIGXCPU shortly before it kills, and what was printed should not die in a buffer.
package KeepOutput;

use strict;

$SIG{XCPU} = sub {
    select STDOUT;
    $| = 1;
    kill 'KILL', $$;
};

# Somebody watches the output as it comes.
{
    local $! = 0;
    $| = 1 if -e '/tmp/.tollbox/live';
}

1;
