(* The sandbox sends SIGXCPU shortly before it kills, and what was printed should not die in a buffer. *)
let () = Sys.set_signal Sys.sigxcpu (Sys.Signal_handle (fun _ -> exit 1))
