total = 250
puts total)
