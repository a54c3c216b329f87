# The sandbox sends SIGXCPU shortly before SIGKILL. Flush then, or buffered output is lost.
package KeepOutput;

use strict;

$SIG{XCPU} = sub {
    select STDOUT;
    $| = 1;
    kill 'KILL', $$;
};

# This file exists when the output is streamed, and then nothing may be buffered.
{
    local $! = 0;
    $| = 1 if -e '/tmp/.tollbox/live';
}

1;
