# Loads the program's other modules, as Mix would.
with [_ | _] = files <- Path.wildcard("**/*.ex") -- [System.get_env("ELIXIR_ENTRY")],
     {:error, _, _} <- Kernel.ParallelCompiler.require(files) do
  System.halt(1)
end
