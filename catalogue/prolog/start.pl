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

% Contests load all of a program's files, so a predicate that is missing may be a neighbouring module's.
:- use_module(library(lists), [member/2]).
:- multifile user:exception/3.
user:exception(undefined_predicate, Name/Arity, retry) :-
    expand_file_name('*.pl', Files),
    member(File, Files),
    catch(setup_call_cleanup(open(File, read, Stream), read(Stream, First), close(Stream)), _, fail),
    subsumes_term((:- module(_, _)), First),
    First = (:- module(_, Exports)),
    memberchk(Name/Arity, Exports),
    use_module(user:File, [Name/Arity]),
    !.
