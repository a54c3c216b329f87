# The sandbox sends SIGXCPU shortly before it kills, and what was printed should not die in a buffer.
package KeepOutput;

use strict;

$SIG{XCPU} = sub {
    select STDOUT;
    $| = 1;
    kill 'KILL', $$;
};

1;
