# A lasso path, or without lams a tuned ridge, of the arrays in this folder. It writes its time, and then the coefficients.
suppressMessages(library(glmnet))
arguments <- as.numeric(commandArgs(TRUE))  # tolerance, folds, columns
read <- function(name) readBin(name, "double", file.size(name) / 8)
y <- factor(read("labels"))
x <- if (file.exists("starts")) {
  sparseMatrix(i = read("rows"), p = read("starts"), x = read("values"), index1 = FALSE,
               dims = c(length(y), arguments[3]))
} else {
  matrix(read("values"), length(y))
}
if (file.size("lams")) glmnet.control(fdev = 0, devmax = 1)
options <- list(x, y, family = if (nlevels(y) > 2) "multinomial" else "binomial",
                weights = read("weights"), lambda = read("lams"),
                standardize = FALSE, thresh = arguments[1], maxit = 1e8)
run <- function() {
  if (!length(options$lambda)) {  # a ridge, with every other choice left to cv.glmnet
    chosen <- cv.glmnet(x, y, family = options$family, alpha = 0, nfolds = arguments[2])
    return(coef(chosen, s = "lambda.min"))
  }
  if (arguments[2]) do.call(cv.glmnet, c(options, nfolds = arguments[2]))$glmnet.fit
  else do.call(glmnet, options)
}
times <- c()
while (sum(times) < 0.3 || (length(times) < 3 && sum(times) < 1.5)) {
  started <- Sys.time()
  fit <- run()
  times <- c(times, as.numeric(Sys.time() - started, units = "secs"))
}
each <- if (length(options$lambda)) coef(fit) else fit
stacked <- if (is.list(each)) do.call(rbind, lapply(each, as.matrix)) else as.matrix(each)
writeBin(c(median(times), stacked), "found")
