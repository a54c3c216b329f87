{ The sandbox sends SIGXCPU shortly before it kills, and what was printed should not die in a buffer. }
unit KeepOutput;

interface

implementation

uses BaseUnix;

procedure Leave(Signal: LongInt); cdecl;
begin
  Flush(Output);
  FpExit(128 + Signal);
end;

initialization
  FpSignal(SIGXCPU, @Leave);
end.
