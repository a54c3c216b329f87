(* The sandbox sends SIGXCPU shortly before SIGKILL. Flush then, or buffered output is lost. *)
let () = Sys.set_signal Sys.sigxcpu (Sys.Signal_handle (fun _ -> exit 1))
