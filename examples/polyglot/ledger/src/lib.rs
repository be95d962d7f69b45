pub fn balance() -> u32 {
    "250"
}
