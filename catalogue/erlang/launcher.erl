%% Runs a module of any name, or an escript, from its main/1, main/0 or start/0.
%% With -end_marker it runs tests: test/0 comes first, and the marker is printed when they return.
-module(launcher).
-export([build/0, run/0]).

build() ->
    ok = file:make_dir(".beams"),
    [Entry | _] = [compile(File) || File <- init:get_plain_arguments()],
    ok = file:write_file(".beams/entry", atom_to_binary(Entry)),
    halt().

compile(File) ->
    {ok, Text} = file:read_file(File),
    Code = re:replace(Text, "^#!", "%"),
    Name = unicode:characters_to_binary(io_lib:write_string(filename:basename(File, ".erl"), $')),
    Clause = [["-module(", Name, "). "] || re:run(Code, "^\\s*-module", [multiline]) == nomatch],
    ok = file:write_file(File, [Clause, Code]),
    case compile:file(File, [binary, report, export_all, nowarn_export_all, no_error_module_mismatch, {i, "include"}]) of
        {ok, Module, Beam} ->
            ok = file:write_file(".beams/" ++ atom_to_list(Module) ++ ".beam", Beam),
            Module;
        error ->
            halt(1)
    end.

run() ->
    {ok, Name} = file:read_file(".beams/entry"),
    Module = binary_to_atom(Name),
    Exports = Module:module_info(exports),
    Markers = [Marker || {ok, [[Marker]]} <- [init:get_argument(end_marker)]],
    try
        case [Start || Start <- [{test, 0} || Markers /= []] ++ [{main, 1}, {main, 0}, {start, 0}], lists:member(Start, Exports)] of
            [{main, 1} | _] -> Module:main(init:get_plain_arguments());
            %% EUnit defines test/0, which returns this if a test fails.
            [{test, 0} | _] -> Module:test() /= error orelse halt(1);
            [{Function, 0} | _] -> Module:Function();
            [] -> error("the module has no main/1, main/0 or start/0")
        end,
        io:put_chars(Markers),
        halt()
    catch
        Class:Reason:Stack ->
            Own = lists:takewhile(fun(Frame) -> element(1, Frame) /= ?MODULE end, Stack),
            io:format(standard_error, "~ts~n", [erl_error:format_exception(Class, Reason, Own)]),
            halt(1)
    end.
