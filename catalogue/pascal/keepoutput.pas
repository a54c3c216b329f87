{ The sandbox sends SIGXCPU shortly before SIGKILL. Flush then, or buffered output is lost. }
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
