# rms's bootstrap of the arrays in this folder. It writes its time, and the corrected AUC.
suppressMessages(library(rms))
read <- function(name) readBin(name, "double", file.size(name) / 8)
y <- read("labels")
x <- matrix(read("values"), length(y))
seconds <- system.time(found <- validate(lrm(y ~ x, x = TRUE, y = TRUE), B = 1000))
writeBin(c(seconds[["elapsed"]], 0.5 + found["Dxy", "index.corrected"] / 2), "found")
