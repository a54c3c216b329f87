fn main() {
    // The catalogue is embedded, and Cargo would not notice a new file in it.
    println!("cargo::rerun-if-changed=../../catalogue");
}
