% Calls main/0, unless the program has a directive that does.
:- module(start, []).
:- prompt(_, '').
:- on_signal(xcpu, _, ignore).
:- set_stream(user_output, buffer(line)).
:- dynamic calls_main/0.

user:term_expansion((:- Goal), _) :-
    prolog_load_context(module, user),
    sub_term(Part, Goal),
    Part == main,
    assertz(calls_main),
    fail.

start :- ( \+ calls_main, current_predicate(user:main/0) -> user:main ; true ).
