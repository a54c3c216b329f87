;; Buffered output would be lost when the program is stopped.
(setvbuf (current-output-port) 'line)
